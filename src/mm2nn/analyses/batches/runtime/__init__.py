"""What normal batches are like, and the judging of new and running ones."""
