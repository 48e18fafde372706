"""One file for each kind of input. `transforms.graph.preprocessing` lists them."""
