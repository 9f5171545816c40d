"""Each way of installing, used from outside the checkout. ci/test-install runs these."""
