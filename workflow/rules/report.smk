include: "report_inputs.smk"


report: "../report/workflow.rst"


rule report:
    input:
        report_inputs,
    output:
        page=report("results/report.html", "../report/page.rst", category="Summary"),
        findings=report("results/findings.txt", "../report/findings.rst", category="Summary"),
    log:
        "logs/report.log",
    localrule: True
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(30),
    params:
        settings=report_settings,
    message:
        "Writing the report"
    script:
        "../../scripts/report.py"
