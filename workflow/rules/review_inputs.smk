def gallery_targets(name):
    return [f"results/{name}/work/gallery.parquet"]
