#!/usr/bin/env bash
# A study that survives pre-emption: sbatch examples/slurm.sh study.yaml
#SBATCH --job-name=lupiet
#SBATCH --gpus=4 --cpus-per-task=16 --mem=128G --time=12:00:00
#SBATCH --requeue
set -euo pipefail

# The cache must outlive the job, and only you may read it. MLFLOW_TRACKING_URI and the login
# come from the shell that submits the job.
export LUPIET_CACHE="${LUPIET_CACHE:-$HOME/.cache/lupiet}"

# With exec, Slurm's SIGTERM reaches the study. Each GPU gets a worker.
exec lupiet study "$@"
