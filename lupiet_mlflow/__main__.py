from lupiet_mlflow.cli import app

if __name__ == "__main__":
    app(prog_name="lupiet")
