"""A message's way from the webhook to the chat. Start reading at `life.advance`."""
