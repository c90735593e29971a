def program_targets(name):
    return []
