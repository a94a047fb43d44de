"""What a model works out once and the store then keeps."""
