"""The user's own vision-language model proposes titles, and groupcap checks them."""
