"""Event tables in CSV and Parquet files, and in DataFrames."""
