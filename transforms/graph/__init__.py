"""The tf.Transform graph, which joins the encoders."""
