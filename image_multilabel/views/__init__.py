"""Text, pictures and pages. They draw what they are handed, and read nothing."""
