//! The names of the panels that `show` picks, and of the controls that `hide` and `lock` take.

use anyhow::Result;
use itertools::Itertools;

use super::{Page, View};
use crate::{
    experiment::{Key, Value, choice, choose},
    plots::{self, Card, MODEL_PLOTS, PLOTS, ShownRuns, Sweep},
    record::Record,
};

choice!(Panel {
    Proximity = "proximity", StatDiff = "statdiff", Esm = "esm", Switch = "switch", Statistics = "statistics", Position = "position",
    Gradients = "gradients", Percentiles = "percentiles", Loss = "loss", Accuracy = "accuracy", Training = "training",
    Inspector = "inspector", Pools = "pools", Distributions = "distributions", Maps = "maps", Estimates = "estimates",
    Network = "network", Flow = "flow", Triangle = "triangle", Lesson = "lesson", Findings = "findings", Sweep = "sweep", Summary = "summary",
    Data = "data", Model = "model",
});

const INSPECTOR: &[Panel] = &[Panel::Pools, Panel::Distributions, Panel::Maps, Panel::Estimates];
const STRIP: [Panel; 3] = [Panel::Loss, Panel::Accuracy, Panel::Findings];

impl Panel {
    /// Itself, or the panels that it is a group of.
    pub fn members(&self) -> &[Self] {
        match self {
            Self::Training => &[Self::Loss, Self::Accuracy],
            Self::Inspector => INSPECTOR,
            Self::Lesson => &[],
            _ => std::slice::from_ref(self),
        }
    }
}

/// What can be saved as a picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plot {
    Panel(Panel),
    /// A position in [`MODEL_PLOTS`].
    OfModel(usize),
}

impl Plot {
    pub fn file_stem(self) -> String {
        match self {
            Self::Panel(panel) => panel.show(),
            Self::OfModel(index) => MODEL_PLOTS[index].0.to_owned(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    All,
    Toolbar,
    Transport,
    Fork,
    Menus,
    Share,
    Tabs,
    Runs,
    Settings,
    Key(Key),
}

impl From<Key> for Control {
    fn from(key: Key) -> Self {
        Self::Key(key)
    }
}

impl Value for Control {
    const CHOICES: &[&str] = &["all", "toolbar", "transport", "fork", "menus", "share", "tabs", "runs", "settings"];

    fn parse(text: &str) -> Result<Self> {
        let named = choose(text, Self::CHOICES).map(|index| Self::NAMED[index]);
        named.or_else(|error| {
            Key::find(text).map(Self::Key).map_err(|_| anyhow::anyhow!("{error}, or an experiment's key"))
        })
    }

    fn show(&self) -> String {
        match self {
            Self::Key(key) => key.name(),
            _ => Self::CHOICES[Self::NAMED.iter().position(|named| named == self).unwrap_or_default()],
        }
        .to_owned()
    }
}

impl Control {
    const NAMED: [Self; 9] = [
        Self::All,
        Self::Toolbar,
        Self::Transport,
        Self::Fork,
        Self::Menus,
        Self::Share,
        Self::Tabs,
        Self::Runs,
        Self::Settings,
    ];

    pub(super) fn covers(self, other: Self) -> bool {
        self == other
            || matches!(
                (self, other),
                (Self::All, _)
                    | (Self::Toolbar, Self::Transport | Self::Fork | Self::Menus | Self::Share)
                    | (Self::Settings, Self::Key(_))
            )
    }
}

impl View {
    /// The panels that `show` picked. `lesson` alone leaves the choice of plots to the lesson.
    fn picked(&self) -> Option<&[Panel]> {
        Some(&self.presentation.show[..]).filter(|show| show.iter().any(|panel| *panel != Panel::Lesson))
    }

    pub fn has_tabs(&self) -> bool {
        self.picked().is_none() && !self.presentation.hides(Control::Tabs)
    }

    pub fn has_lesson_panel(&self) -> bool {
        self.presentation.show.is_empty() || self.presentation.show.contains(&Panel::Lesson)
    }

    /// All that is on screen, with groups spelled out.
    pub fn panels(&self) -> Vec<Panel> {
        use Panel::*;
        let main: &[Panel] = match (self.picked(), self.page) {
            (None, Page::Network) => return if self.shows_settings { vec![Network, Flow] } else { vec![Flow] },
            (None, Page::Overview) => &[Proximity, StatDiff, Esm, Switch],
            (None, Page::Details) => &[Statistics, Position, Gradients, Percentiles],
            (None, Page::Layer) if self.layer_has_switch => &[Pools, Triangle, Distributions, Maps, Estimates],
            (None, Page::Layer) => INSPECTOR,
            (None, Page::Sweep) => &[Sweep, Summary],
            (None, Page::Data) => return vec![Network, Data],
            (None, Page::Model) => return vec![Model],
            (picked, _) => {
                return picked
                    .unwrap_or(&self.lesson_panels)
                    .iter()
                    .flat_map(Panel::members)
                    .copied()
                    .unique()
                    .collect();
            }
        };
        [Network].iter().chain(main).chain(&STRIP).copied().collect()
    }

    /// The cards that share the screen, and those in a low strip under them.
    pub fn cards(&self) -> (Vec<Panel>, Vec<Panel>) {
        let cards = self.panels().into_iter().filter(|panel| *panel != Panel::Network).collect_vec();
        if cards.len() <= 2 || cards.iter().all(|name| STRIP.contains(name)) {
            return (cards, Vec::new());
        }
        cards.into_iter().partition(|name| !STRIP.contains(name))
    }

    /// Whether it shows one of the panels that need a test picture's way through the network.
    pub fn flows(&self) -> bool {
        self.panels().contains(&Panel::Flow)
    }

    /// Whether the lab must keep a layer's activations.
    pub fn inspects(&self) -> bool {
        self.panels().iter().any(|name| INSPECTOR.contains(name))
    }

    /// Goes to a page, where the reader may.
    pub fn turn_to(&mut self, page: Page) {
        if self.has_tabs() && !self.presentation.locks(Control::Tabs) {
            self.page = page;
        }
    }

    /// A plot's description, if it is one that has something to describe.
    pub fn card(&self, plot: Plot, history: &Record, shown: &ShownRuns<'_>) -> Option<Card> {
        let layer = self.layer as u16 + 1;
        let channel = || Some(self.channel.min(shown.focus().lead().sites.get(self.layer)?.channels - 1));
        match plot {
            Plot::Panel(Panel::Estimates) => Some(plots::estimate_and_truth(shown, layer, channel()?)),
            Plot::Panel(Panel::Distributions) => {
                Some(plots::distributions(shown, shown.inspection(history, layer)?, channel()?))
            }
            Plot::Panel(Panel::Triangle) => Some(plots::triangle(shown, layer)),
            Plot::Panel(Panel::Sweep) => {
                let sweep = Sweep::find(history, shown.focus().entry())?;
                Some(sweep.card(shown, self.sweep_metric, self.sweep_as_map.unwrap_or(sweep.suits_map())))
            }
            Plot::Panel(panel) => {
                PLOTS.iter().find(|(name, _)| *name == panel.show()).map(|(_, describe)| describe(shown))
            }
            Plot::OfModel(index) => Some(MODEL_PLOTS[index].1(history.model.as_ref()?, shown.palette)),
        }
    }
}
