"""`weir report`: one HTML file. The modules gather its data, and `assets/` draws it in the browser."""
