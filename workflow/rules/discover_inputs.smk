def program_targets(name):
    files = ["discovered.parquet", f"test_{name}.py"]
    if CONFIG.programs[name].compare:
        files.append("counterexamples.parquet")
    return [f"results/{name}/{file}" for file in files]


def program_settings(script, *keys):
    """A rule's param: what it takes to call the program, and the other keys that it reads."""
    calling = ("function", "domain", "integers", "arguments", "timeout")

    def of_program(wildcards):
        config = CONFIG.programs[wildcards.program]
        program = {key: getattr(config, key) for key in calling + keys}
        return settings(script, program=program, seed=CONFIG.seed)

    return of_program
