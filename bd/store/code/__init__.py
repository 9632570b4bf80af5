"""What bd knows of the user's code history."""
