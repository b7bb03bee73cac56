//! What the reader is looking at, apart from any way of drawing it, and the link that holds it all.

mod keys;
mod link;
mod panels;
mod picture;
mod scenes;

pub use keys::VIEW_KEYS;
pub use link::Link;
pub use panels::{Control, Panel, Plot};
pub use picture::{PictureOptions, Sheet, Size};
pub use scenes::{SCENES, Scene};

use crate::{
    experiment::{Action, Key, Value, choice},
    norm::Kind,
    plots::Choices,
    record::Record,
};

choice!(Page {
    Network = "network",
    Overview = "overview",
    Details = "diagnosis",
    Layer = "layer",
    Sweep = "sweep",
    Data = "data",
    Model = "model",
    Lesson = "lesson",
});
choice!(Theme { Auto = "auto", Light = "light", Dark = "dark" });
choice!(TextSize { Normal = "normal", Large = "large" });

impl TextSize {
    pub fn zoom(self) -> f32 {
        if self == Self::Large { 1.35 } else { 1.0 }
    }

    pub fn other(self) -> Self {
        if self == Self::Large { Self::Normal } else { Self::Large }
    }
}

/// How the author of a link or a page presents the app. It outlasts any one experiment.
#[derive(Clone, Debug, PartialEq)]
pub struct Presentation {
    /// Empty for the whole app, with its tabs.
    pub show: Vec<Panel>,
    pub hide: Vec<Control>,
    pub lock: Vec<Control>,
    pub theme: Theme,
    pub text_size: TextSize,
    /// Whether the runs are records of the user's own model, which cannot be trained or changed here.
    pub is_own_model: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct View {
    pub presentation: Presentation,
    pub choices: Choices,
    pub page: Page,
    /// What the lesson's step shows, on [`Page::Lesson`].
    pub lesson_panels: Vec<Panel>,
    /// The inspector's layer, channel and image, all from 0.
    pub layer: usize,
    pub channel: usize,
    pub image: usize,
    pub focused_entry: usize,
    pub edits_all_runs: bool,
    /// Whether [`Page::Network`] has the settings beside it.
    pub shows_settings: bool,
    /// Whether the inspector's layer mixes IN, LN and BN, and so has a path in their triangle.
    pub layer_has_switch: bool,
    pub picture: PictureOptions,
    /// The run that the table of results takes differences from, if not the experiment's `baseline`.
    pub table_baseline: Option<String>,
    /// An entry to focus as soon as it is there.
    pub awaited_entry: Option<usize>,
    pub sweep_metric: usize,
    pub sweep_as_map: Option<bool>,
    /// The column that a checkpoint's table is sorted by.
    pub model_sort: &'static str,
}

impl Default for View {
    fn default() -> Self {
        Self {
            presentation: Presentation {
                show: Vec::new(),
                hide: Vec::new(),
                lock: Vec::new(),
                theme: Theme::Auto,
                text_size: TextSize::Normal,
                is_own_model: false,
            },
            choices: Choices::default(),
            page: Page::Network,
            lesson_panels: Vec::new(),
            layer: 0,
            channel: 0,
            image: 0,
            focused_entry: 0,
            edits_all_runs: false,
            shows_settings: false,
            layer_has_switch: false,
            picture: PictureOptions::default(),
            table_baseline: None,
            awaited_entry: None,
            sweep_metric: 0,
            sweep_as_map: None,
            model_sort: "layer",
        }
    }
}

impl Presentation {
    pub fn hides(&self, control: impl Into<Control>) -> bool {
        let control = control.into();
        let trains = matches!(
            control,
            Control::Transport | Control::Fork | Control::Share | Control::Settings | Control::Key(_)
        );
        (self.is_own_model && trains && control != Key::Norm.into())
            || self.hide.iter().any(|hidden| hidden.covers(control))
    }

    /// A hidden control is locked too, so that no shortcut or suggestion reaches it.
    pub fn locks(&self, control: impl Into<Control>) -> bool {
        let control = control.into();
        self.hides(control) || self.lock.iter().any(|locked| locked.covers(control))
    }

    pub fn allows(&self, action: &Action) -> bool {
        match action {
            Action::Set(values) => !values.iter().any(|value| self.locks(value.key())),
            Action::Recalibrate => !self.locks(Control::Settings),
        }
    }
}

impl View {
    /// Keeps the choices pointing at runs and layers that exist.
    pub fn follow(&mut self, history: &Record) {
        let runs = &history.roster.runs;
        // Until one of its cells is opened, a sweep is shown by its cell in training.
        let lead_of = |entry: usize| runs.iter().find(|run| run.entry == entry && (entry > 0 || run.cell.is_empty()));
        if let Some(entry) = self.awaited_entry.take_if(|entry| runs.iter().any(|run| run.entry == *entry)) {
            self.choices.focus = None;
            self.focused_entry = entry;
        }
        let opened_cell = self
            .choices
            .cell
            .and_then(|cell| runs.get(cell))
            .filter(|run| run.entry == self.focused_entry && !run.cell.is_empty());
        // A run that starts again has a new id.
        let focus =
            runs.iter().find(|run| Some(run.id) == self.choices.focus).or(opened_cell).or(lead_of(self.focused_entry));
        if let Some(cell) = focus.filter(|run| !run.cell.is_empty()) {
            self.choices.cell = runs.iter().position(|run| run.id == cell.id);
        }
        self.choices.focus = focus.map(|run| run.id);
        self.focused_entry = focus.map_or(0, |run| run.entry);
        if let Some(run) = focus.or(runs.first()) {
            self.layer = self.layer.min(run.sites.len().saturating_sub(1));
            self.layer_has_switch = run
                .sites
                .get(self.layer)
                .is_some_and(|site| matches!(site.norm.kind, Kind::Switch | Kind::SwitchMicro));
        }
        // A link may look back from a moment that its replay has yet to reach.
        let reached = history.most_images();
        self.choices.scrub.take_if(|images| (1..=*images).contains(&reached) && !history.roster.playing);
        // The moment is named by the focused run's step, so it cannot lie beyond that run.
        if let Some((_, run)) = history
            .runs()
            .find(|(info, _)| Some(info.id) == self.choices.focus && !history.roster.playing && reached > 0)
        {
            self.choices.scrub = self.choices.scrub.map(|images| images.min(run.now.images));
        }
    }
}
