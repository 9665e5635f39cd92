"""The pictures that some results can draw. matplotlib is imported only to draw one."""
