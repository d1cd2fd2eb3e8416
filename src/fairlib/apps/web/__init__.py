"""The interface in the browser, on Gradio."""
