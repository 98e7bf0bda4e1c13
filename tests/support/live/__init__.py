"""The logic of `make test-live`, apart from the tests so that it can be tried without the internet."""
