"""The public objects. They check arguments and compose the layers beneath."""
