"""ThaiPo translates LINE chats between Thai and English, in the order things were said."""
