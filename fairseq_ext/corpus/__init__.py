"""Reading users' text, writing results safely, and the synthetic corpus."""
