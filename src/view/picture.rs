//! How a panel is saved as a picture.

use anyhow::{Context, Result, ensure};

use super::{Panel, Plot, TextSize, View};
use crate::{
    experiment::Value,
    plots::{Card, MODEL_PLOTS, Palette, ShownRuns},
    record::Record,
    spelling::excerpt,
};

/// A width and a height in pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size(pub [u32; 2]);

impl Value for Size {
    fn parse(text: &str) -> Result<Self> {
        let sides = text
            .split_once(['x', 'X', '×', ','])
            .and_then(|(width, height)| Some([width.trim().parse().ok()?, height.trim().parse().ok()?]));
        let sides = sides.with_context(|| format!("`{}` is not a size in pixels, such as 1280x720", excerpt(text)))?;
        ensure!(sides.iter().all(|side| (300..=4000).contains(side)), "each side is from 300 to 4000 pixels");
        Ok(Self(sides))
    }

    fn show(&self) -> String {
        format!("{}x{}", self.0[0], self.0[1])
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PictureOptions {
    /// Just this one of a panel's figures, counted from 1. A panel with fewer gives its last.
    pub figure: Option<usize>,
    /// In place of the panel's own, unless it is empty.
    pub title: String,
    pub size: Option<Size>,
    /// Unless it is the screen's.
    pub text_size: Option<TextSize>,
}

/// The page that a picture fills.
#[derive(Clone, Copy)]
pub struct Sheet {
    pub size: [u32; 2],
    /// How much all on it is magnified.
    pub zoom: f32,
}

impl View {
    pub fn sheet(&self, usual_size: [u32; 2]) -> Sheet {
        let text_size = self.picture.text_size.unwrap_or(self.presentation.text_size);
        Sheet { size: self.picture.size.map_or(usual_size, |size| size.0), zoom: text_size.zoom() }
    }

    /// A plot's description with all that the screen says around it, and a note of its moment.
    pub fn card_to_save(&self, plot: Plot, record: &Record) -> Result<(Card, String)> {
        let choices = crate::plots::Choices { hovered_layer: None, ..self.choices.clone() };
        let shown = ShownRuns::new(record, &choices, Palette::LIGHT);
        let card = match plot {
            Plot::OfModel(index) => record.model.as_ref().map(|model| MODEL_PLOTS[index].1(model, Palette::LIGHT)),
            Plot::Panel(_) => shown.as_ref().and_then(|shown| self.card(plot, record, shown)),
        };
        let mut card = card.context("there is nothing to draw")?;
        ensure!(card.vacancy.is_none(), "{}", card.vacancy.map(|vacancy| vacancy.reason).unwrap_or_default());
        if let Some(figure) = self.picture.figure {
            let last = card.figure_count();
            card = card.only(figure.clamp(1, last) - 1);
        }
        // Facets bear their runs' names.
        let is_named = card.figure_count() == 1 && !card.facets.is_empty();
        let shown = shown.filter(|_| !matches!(plot, Plot::OfModel(_) | Plot::Panel(Panel::Sweep)));
        let runs: Vec<_> = shown.iter().filter(|_| !is_named).flat_map(|shown| shown.run_keys(&card)).collect();
        card.legend.splice(..0, runs);
        let note = shown.map(|shown| shown.moment_note()).unwrap_or_default();
        Ok((self.retitled(card), note))
    }

    pub fn retitled(&self, card: Card) -> Card {
        if self.picture.title.is_empty() { card } else { Card { title: self.picture.title.clone(), ..card } }
    }
}
