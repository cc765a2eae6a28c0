"""From compiled images to an extension, a wheel or an sdist."""
