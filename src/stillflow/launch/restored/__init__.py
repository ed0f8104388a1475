"""What other libraries have removed or changed since TensorFlow 1's day. Only old code sees any of it."""
