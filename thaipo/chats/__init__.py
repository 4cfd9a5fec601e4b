"""What people can ask of the bot in a chat."""
