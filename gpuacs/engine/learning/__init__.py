"""The compiled side of the Gymnasium environments: a host that stops at an agent's decisions."""
