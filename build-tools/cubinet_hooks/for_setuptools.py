"""The hook that setuptools calls for every distribution."""


def finalize(distribution: object) -> None:
    try:
        with open("pyproject.toml", "rb") as file:
            contents = file.read()
        if b"cubinet" not in contents:
            return
        import tomllib

        tomllib.loads(contents.decode("utf-8-sig"))["tool"]["cubinet"]
    except (OSError, ValueError, LookupError, TypeError):  # setuptools reports a faulty file
        return
    from cubinet._packaging import setuptools_hook

    setuptools_hook.attach(distribution)
