from mutamorph.config.simulations import Changes


def simulation_targets(name):
    tables = ("violations", "intervals", "rules", "work/signals")
    return [f"results/{name}/{table}.parquet" for table in tables]


def simulated_runs(wildcards):
    runs = CONFIG.simulations[wildcards.simulation].simulated_runs()
    return [f"results/{wildcards.simulation}/work/runs/{run}" for run in runs]


def simulated_run_settings(wildcards):
    simulation = CONFIG.simulations[wildcards.simulation]
    followup = simulation.followups.get(wildcards.run)
    return settings(
        "simulate_run",
        inputs=simulation.inputs,
        simulator=simulation.simulator,
        changes=followup.changes() if followup else Changes(),
    )


def simulator_minutes(wildcards):
    return 10 + int(CONFIG.simulations[wildcards.simulation].simulator.timeout) // 60
