rule download:
    output:
        directory("resources/downloads/{dataset}/{part}.unpacked"),
    log:
        "logs/download/{dataset}-{part}.log",
    localrule: True
    conda:
        "../../envs/networks.yaml"
    threads: 1
    resources:
        mem_mb=growing(3000),
        runtime=growing(60),
    params:
        # No digest of the code: an upgrade must not repeat a download.
        settings=lambda w: {"name": w.dataset, "split": w.part},
    message:
        "Downloading {wildcards.dataset} ({wildcards.part})"
    script:
        "../../scripts/download.py"


rule train:
    input:
        of(SUBJECTS.downloads),
    output:
        "results/{subject}/model.safetensors",
    log:
        "logs/{subject}/train.log",
    conda:
        "../../envs/networks.yaml"
    threads: of(SUBJECTS.training_threads)
    resources:
        mem_mb=growing(4000),
        runtime=growing(SUBJECTS.training_minutes),
        gpu=GPU,
    params:
        settings=settings("train", SUBJECTS.training_settings),
    message:
        "{wildcards.subject}: training the model"
    script:
        "../../scripts/train.py"
