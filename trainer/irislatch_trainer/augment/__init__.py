"""What is painted over training images, so that the networks carry to other cameras."""
