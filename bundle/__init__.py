"""The files that hosts are built from: finding, describing and fetching them."""
