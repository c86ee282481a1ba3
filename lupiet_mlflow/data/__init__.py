"""From a source's files to a cohort of cases, each with a timeline of documents and a split."""
