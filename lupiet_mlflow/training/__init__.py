"""Jobs, the one loop that trains them, and the executors that run them. None knows a tracker."""
