"""What is built on eager execution."""
