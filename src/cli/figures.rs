//! Writes panels to files, as the app's save arrow does.

use std::{cell::RefCell, path::Path, rc::Rc};

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

use super::disk::write;
use crate::{
    client::{Client, Host},
    experiment::{Edits, Value},
    export::{CARD_SIZE, Format, card_csv, card_svg},
    lab::{BlockingLab, Command, Request},
    lesson::Document,
    plots::{Card, MODEL_PLOTS, PLOTS, Palette, READABLE_RUNS, SWEEP_METRICS, ShownRuns, Sweep},
    ui::picture,
    view::{Panel, Plot, View},
};

/// A host with no screen. It keeps what the client asks of the lab, for the caller to pass on.
struct Offscreen(Rc<RefCell<Vec<Command>>>);

impl Host for Offscreen {
    fn send(&self, request: Request) {
        self.0.borrow_mut().push(request.command);
    }

    fn save(&self, _: &str, _: &[u8]) -> Result<()> {
        bail!("there is no window")
    }

    fn choose(&self, _: bool) -> Result<()> {
        bail!("there is no window")
    }

    fn cancel_reading(&self) {}

    fn document(&self, _: &str) -> Result<Document> {
        bail!("there is no window")
    }

    fn keep(&self, _: &str, _: &str) -> Result<()> {
        Ok(())
    }

    fn recall(&self, _: &str) -> Option<String> {
        None
    }
}

pub struct Figures {
    pub client: Client,
    asked: Rc<RefCell<Vec<Command>>>,
    format: Format,
    /// Whether each plot's numbers go beside its picture.
    with_numbers: bool,
}

impl Figures {
    pub fn new(view: &Edits, format: Format, with_numbers: bool) -> Result<Self> {
        let asked = Rc::<RefCell<Vec<Command>>>::default();
        let mut client = Client::new(Box::new(Offscreen(asked.clone())));
        client.view = View::default().edited(view)?;
        Ok(Self { client, asked, format, with_numbers })
    }

    /// The panels that `show` names.
    fn chosen(&self) -> Vec<Plot> {
        let panels = self.client.view.presentation.show.iter().flat_map(Panel::members).unique();
        let plots = |panel: &Panel| match panel {
            Panel::Model => (0..MODEL_PLOTS.len()).map(Plot::OfModel).collect(),
            _ => vec![Plot::Panel(*panel)],
        };
        panels.flat_map(plots).collect()
    }

    /// Writes the lab's runs. Looking inside them disturbs training, so the chosen panels wait until it `has_ended`.
    pub async fn of_lab(&mut self, lab: &mut BlockingLab, folder: &Path, has_ended: bool) -> Result<Vec<String>> {
        let is_chosen = !self.chosen().is_empty();
        if is_chosen && !has_ended {
            return Ok(Vec::new());
        }
        self.borrowing(lab, |own| own.client.settle());
        for command in self.asked.take().into_iter().filter(|_| is_chosen) {
            lab.ask(command).await?;
        }
        self.borrowing(lab, |own| own.write(folder))
    }

    fn borrowing<T>(&mut self, lab: &mut BlockingLab, work: impl FnOnce(&mut Self) -> T) -> T {
        std::mem::swap(&mut self.client.history, &mut lab.history);
        let outcome = work(self);
        std::mem::swap(&mut self.client.history, &mut lab.history);
        outcome
    }

    /// Writes the chosen panels, or else every plot that has something to show. Returns the pictures' names.
    pub fn write(&mut self, folder: &Path) -> Result<Vec<String>> {
        let view = self.client.view.clone();
        let toggled = &mut self.client.view.choices.toggled;
        if toggled.is_empty() {
            toggled.extend(READABLE_RUNS..self.client.history.roster.experiment.runs.len());
        }
        let chosen = self.chosen();
        let written = if chosen.is_empty() { self.write_all(folder) } else { self.write_chosen(folder, &chosen) };
        self.client.view = view;
        written
    }

    fn write_chosen(&mut self, folder: &Path, chosen: &[Plot]) -> Result<Vec<String>> {
        let mut written = Vec::new();
        let mut faults = Vec::new();
        for plot in chosen {
            let name = plot.file_stem();
            match picture(&mut self.client, *plot) {
                Ok(svg) => written.push(self.save(
                    folder,
                    &name,
                    &svg,
                    self.client.picture(*plot).ok().map(|(card, _)| card),
                )?),
                // One checkpoint has no shift.
                Err(_) if matches!(plot, Plot::OfModel(_)) && self.client.history.model.is_some() => {}
                Err(error) => faults.push(format!("`{name}`: {error:#}")),
            }
        }
        ensure!(faults.is_empty(), "{}", faults.join("; "));
        Ok(written)
    }

    fn write_all(&mut self, folder: &Path) -> Result<Vec<String>> {
        let panels = PLOTS.iter().map(|(name, _)| Panel::parse(name).map(Plot::Panel)).collect::<Result<Vec<_>>>()?;
        let mut cards = Vec::new();
        for plot in panels.into_iter().chain((0..MODEL_PLOTS.len()).map(Plot::OfModel)) {
            cards.push((plot.file_stem(), self.client.picture(plot).ok()));
        }
        for (form, name) in ["esm_mean", "esm_deviation"].into_iter().enumerate() {
            self.client.view.choices.esm_form = Some(form);
            cards.push((name.to_owned(), self.client.picture(Plot::Panel(Panel::Esm)).ok()));
        }
        cards.extend(self.sweeps());
        let mut written = Vec::new();
        for (name, picture) in cards {
            match picture {
                Some((card, svg)) => written.push(self.save(folder, &name, &svg, Some(card))?),
                // Not even the files of an earlier moment of this run stay.
                None if self.with_numbers && !name.starts_with("model_") => [self.format.show(), "csv".to_owned()]
                    .iter()
                    .for_each(|ending| _ = std::fs::remove_file(folder.join(format!("{name}.{ending}")))),
                None => {}
            }
        }
        Ok(written)
    }

    /// Each sweep, by each of its results.
    fn sweeps(&self) -> Vec<(String, Option<(Card, String)>)> {
        let Client { history, view, .. } = &self.client;
        let Some(shown) = ShownRuns::new(history, &view.choices, Palette::LIGHT) else { return Vec::new() };
        let entries = history.roster.experiment.runs.iter().positions(|run| !run.sweep.is_empty());
        let mut cards = Vec::new();
        for (number, sweep) in (1..).zip(entries.filter_map(|entry| Sweep::find(history, entry))) {
            for (index, (_, metric, _)) in SWEEP_METRICS.iter().enumerate().unique_by(|(_, (_, metric, _))| *metric) {
                let is_measured = history
                    .runs()
                    .any(|(_, run)| run.probes.last().is_some_and(|probe| probe.overall(*metric).is_some()));
                let card = is_measured
                    .then(|| view.retitled(sweep.card(&shown, index, view.sweep_as_map.unwrap_or(sweep.suits_map()))));
                let number = if number > 1 { number.to_string() } else { String::new() };
                let name = format!("sweep{number}_{}", metric.for_task(shown.focus().lead().info.has_masks).name());
                cards.push((
                    name,
                    card.map(|card| {
                        let svg = card_svg(&card, "", view.sheet(CARD_SIZE));
                        (card, svg)
                    }),
                ));
            }
        }
        cards
    }

    fn save(&self, folder: &Path, name: &str, svg: &str, card: Option<Card>) -> Result<String> {
        if let Some(card) = card.filter(|_| self.with_numbers) {
            write(&folder.join(format!("{name}.csv")), card_csv(&card)?)?;
        }
        let file = format!("{name}.{}", self.format.show());
        write(&folder.join(&file), self.format.convert(svg)?).map(|()| file)
    }
}
