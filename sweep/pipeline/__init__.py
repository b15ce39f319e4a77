"""From a workflow to a result folder."""
