//! `normscope inspect`: a checkpoint's BN layers, or a data set's classes.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Result, ensure};
use itertools::Itertools;
use pollster::block_on;

use super::{disk, earlier::set_aside, figures::Figures, library_with_bar, print, table};
use crate::{
    client::{FileKind, Picked},
    data::{Dataset, extension},
    experiment::{edit, prefer_own_data},
    export::{Format, table_csv},
    findings::model::{faults, size, verdict},
    model::{Checkpoints, DEFAULT_EPS, FIRING_CAVEAT, Model},
    plots::{MODEL_PLOTS, model_columns, model_table},
};

#[derive(clap::Args)]
pub struct Options {
    /// A checkpoint of any PyTorch model (.pt, .pth, .ckpt, .safetensors, or a Hugging Face folder), or a data set
    file: PathBuf,
    /// A second checkpoint of the same model, whose estimates are taken as the truth
    other: Option<PathBuf>,
    /// The model's BatchNorm eps, which a checkpoint does not record [default: 1e-5]
    #[arg(long)]
    eps: Option<f64>,
    /// Put the worst layers by this column first
    #[arg(long, value_name = "COLUMN", value_parser = model_columns())]
    sort: Option<String>,
    /// Also write the table as layers.csv, and its plots, in this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

fn describe_data(dataset: &Dataset) {
    let preview = dataset.preview();
    let rows = preview
        .classes
        .iter()
        .map(|class| vec![class.name.clone(), class.counts[0].to_string(), class.counts[1].to_string()]);
    print(table::of([["class", "training", "test"].map(str::to_owned).into()].into_iter().chain(rows).collect(), 1));
    [preview.summary()].iter().chain(&preview.notes).for_each(print);
}

pub fn read_checkpoints(first: &PathBuf, second: Option<&PathBuf>, eps: f64) -> Result<Checkpoints> {
    let (mut library, bar) = library_with_bar(|| true)?;
    let mut read = |path: &PathBuf| {
        let model = block_on(library.model(&path.to_string_lossy()))?;
        ensure!(
            !model.layers.is_empty(),
            "{}: none of its layers keeps running estimates, so it has no BN layers",
            model.path
        );
        anyhow::Ok(Model { eps, ..model })
    };
    let (first, second) = (read(first), second.map(read).transpose());
    bar.finish_and_clear();
    match (first?, second?) {
        (first, Some(second)) => Checkpoints::of_two(first, second),
        (model, None) => Ok(Checkpoints { model, truth: None }),
    }
}

pub fn inspect(options: &Options) -> Result<ExitCode> {
    let eps = options.eps.unwrap_or(DEFAULT_EPS);
    let sort = options.sort.as_deref().unwrap_or("layer");
    ensure!(eps > 0.0 && eps.is_finite(), "`--eps` is a number above 0");
    let mut name = options.file.to_string_lossy().into_owned();
    let kind = Picked::on_disk(std::slice::from_ref(&options.file))[0].kind;
    if options.other.is_none() && kind == FileKind::Data && extension(&name) != "bin" {
        let has_flags = options.eps.is_some() || options.sort.is_some() || options.out.is_some();
        ensure!(!has_flags, "`--eps`, `--sort` and `--out` are for a checkpoint, and {name} is taken as data");
        prefer_own_data(&mut name, "".as_ref());
        let (mut library, bar) = library_with_bar(|| true)?;
        let dataset = block_on(library.dataset(&name, None));
        bar.finish_and_clear();
        describe_data(&dataset.map_err(|error| error.context(name))?);
        return Ok(ExitCode::SUCCESS);
    }
    ensure!(options.other.is_some() || !sort.starts_with("esm"), "`--sort {sort}` needs a second checkpoint");
    let checkpoints = read_checkpoints(&options.file, options.other.as_ref(), eps)?;
    let model = checkpoints.record();
    if let Some(out) = &options.out {
        let plots = MODEL_PLOTS
            .iter()
            .flat_map(|(name, _)| ["svg", "csv"].map(|ending| format!("{name}.{ending}")))
            .map(|file| PathBuf::from("plots").join(file));
        set_aside(out, plots.chain(["layers.csv".into()]), &[])?;
        disk::write(&out.join("layers.csv"), table_csv(&model_table(&model, true, sort))?)?;
        let mut figures = Figures::new(&vec![edit("show", "model")], Format::Svg, true)?;
        figures.client.history.model = Some(model.clone());
        figures.write(&out.join("plots"))?;
    }
    print(table::of(model_table(&model, false, sort), 2));
    print(format_args!(
        "\n{}: {}\n{}\n{FIRING_CAVEAT}",
        checkpoints.model.name,
        size(&model),
        faults(&model).iter().join("\n")
    ));
    print(verdict(&model));
    Ok(ExitCode::SUCCESS)
}
