report: "../report/workflow.rst"


rule report:
    input:
        of(PLANS.report_files),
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
        settings=settings("report", PLANS.report_settings),
    message:
        "Writing the report"
    script:
        "../../scripts/report.py"
