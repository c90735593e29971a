def simulation_targets(name):
    return []
