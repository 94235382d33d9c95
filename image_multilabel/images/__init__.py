"""An image file's bytes in, bytes that every reader decodes alike out."""
