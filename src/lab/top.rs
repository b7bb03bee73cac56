//! The lab as a host sees it: it takes requests, trains in slices of time, and gives events.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::{
    Command, Event, FlowWatch, Library, Pacing, Request, Watch, comparing, edits, forks,
    run::Run,
    run_set::RunSet,
    saving,
    scheduler::Scheduler,
    startup::checked,
    switching::switch_to,
    undo::{Snapshot, UndoStack},
};
use crate::{
    backend::Backend,
    data::plain_name,
    experiment::BackendChoice,
    record::{Roster, RunId, Update},
};

/// A sweep could give each of its cells a notice of its own.
const MOST_NOTICES: usize = 3;

pub struct Lab {
    set: RunSet,
    scheduler: Scheduler,
    undo: UndoStack,
    watch: Option<Watch>,
    flow_watch: FlowWatch,
    /// Whether runs move to the CPU if the GPU fails.
    falls_back: bool,
    told: Option<Roster>,
}

impl Lab {
    pub fn new(backend: Backend, library: Library, pacing: Pacing) -> Self {
        let mut set = RunSet::new(backend, library, pacing);
        set.tell(Update::Started { backend: set.backend.kind(), detail: set.backend.detail() });
        Self {
            set,
            scheduler: Scheduler::default(),
            undo: UndoStack::default(),
            watch: None,
            flow_watch: FlowWatch::default(),
            falls_back: false,
            told: None,
        }
    }

    pub async fn open(choice: BackendChoice, library: Library, pacing: Pacing) -> Result<Self> {
        Self::checking(Backend::open(choice).await, choice, library, pacing).await
    }

    /// A GPU that was insisted on fails loudly. One that `auto` chose gives way to the CPU, now or later.
    pub async fn checking(
        opened: Result<Backend>,
        choice: BackendChoice,
        library: Library,
        pacing: Pacing,
    ) -> Result<Self> {
        let falls_back = choice == BackendChoice::Auto;
        match checked(opened).await {
            Ok(backend) => Ok(Self { falls_back, ..Self::new(backend, library, pacing) }),
            Err(error) if falls_back => {
                let mut lab = Self::new(Backend::cpu(), library, pacing);
                lab.set.events.push(Event::Notice(format!("Training runs on the CPU, because {error:#}.")));
                Ok(lab)
            }
            Err(error) => Err(error),
        }
    }

    /// Moves every run to the CPU if the GPU has failed, and says whether it did.
    fn fall_back(&mut self) -> bool {
        let set = &mut self.set;
        let Some(fault) = set.backend.fault().filter(|_| self.falls_back) else { return false };
        set.backend = Backend::cpu();
        set.runs.iter_mut().for_each(|run| run.move_to(set.backend.clone()));
        set.tell(Update::Started { backend: set.backend.kind(), detail: set.backend.detail() });
        set.events.push(Event::Notice(format!(
            "The GPU failed: {fault}. Training goes on from its last snapshot, on the CPU."
        )));
        true
    }

    pub fn pacing(&self) -> Pacing {
        self.set.pacing
    }

    pub fn is_busy(&self) -> bool {
        self.scheduler.is_busy()
    }

    /// Commands wait while a `Step` is under way, so that they take effect in order.
    pub fn is_listening(&self) -> bool {
        self.scheduler.stepping().is_none()
    }

    /// Ends a `Step` where it is.
    pub async fn interrupt(&mut self) {
        if let Some(ticket) = self.scheduler.end_step() {
            self.set.probe_all().await;
            self.answer(ticket, None).await;
        }
    }

    pub async fn weights(&mut self, id: RunId) -> Result<Vec<u8>> {
        self.set.run_mut(id)?.safetensors().await
    }

    pub async fn handle(&mut self, Request { ticket, command }: Request) {
        if let Command::Step(steps) = command {
            self.scheduler.step(&mut self.set, ticket, steps);
            return self.report(false);
        }
        self.scheduler.forget_pace();
        self.set.library.missing = None;
        let contents = self.set.library.contents.clone();
        let notices = self.set.notices.clone();
        let mut outcome = self.obey_undoably(ticket, command.clone()).await;
        if self.fall_back() && outcome.is_err() {
            outcome = self.obey_undoably(ticket, command.clone()).await;
        }
        let set = &mut self.set;
        if outcome.is_err() {
            set.library.contents = contents;
            set.notices = notices;
            set.events.extend(set.library.missing.take().map(Event::Missing));
        } else {
            let is_news = |notice: &&String| command.opens() || !notices.contains(notice);
            let news = set.notices.iter().filter(is_news).take(MOST_NOTICES).join(" ");
            set.events.extend((!news.is_empty()).then_some(Event::Notice(news)));
        }
        self.answer(ticket, outcome.err().map(|error| format!("{error:#}"))).await;
    }

    async fn answer(&mut self, ticket: u32, error: Option<String>) {
        self.inspect(true).await;
        self.report(false);
        self.set.events.push(Event::Done { ticket, error });
    }

    async fn obey_undoably(&mut self, ticket: u32, mut command: Command) -> Result<()> {
        let needs_runs = matches!(
            command,
            Command::Reset | Command::Act { .. } | Command::Compare { .. } | Command::Fork { .. } | Command::Save
        );
        ensure!(!(needs_runs && self.set.runs.is_empty()), "no experiment is open");
        let acting = match &mut command {
            Command::Act { entry, action } => Some((*entry, action)),
            Command::Compare { entry, action } => Some((Some(*entry), action)),
            _ => None,
        };
        if let Some((entry, action)) = acting {
            let is_chosen = |run: &Run| entry.is_none_or(|entry| run.spec.entry == entry);
            let Some(effective) = edits::effective(&self.set, action.clone(), is_chosen) else { return Ok(()) };
            *action = effective;
        }
        let remembers = command.can_be_undone() && self.set.pacing == Pacing::Together && !self.set.runs.is_empty();
        let snapshot = if remembers {
            Some(Snapshot::of(&mut self.set, ticket, command.opens(), self.scheduler.playing).await?)
        } else {
            None
        };
        self.obey(command).await?;
        snapshot.into_iter().for_each(|snapshot| self.undo.push(snapshot));
        Ok(())
    }

    async fn obey(&mut self, command: Command) -> Result<()> {
        let Self { set, scheduler, undo, .. } = self;
        match command {
            Command::Open(experiment) => {
                set.open(experiment, &[]).await?;
                scheduler.playing = false;
            }
            Command::OpenLesson { first, steps } => {
                set.open(first, &steps).await?;
                scheduler.playing = false;
            }
            Command::Restore { lab, data } => {
                saving::restore(set, &lab, &data).await.with_context(|| plain_name(&lab).to_owned())?;
                scheduler.playing = false;
            }
            Command::SwitchTo(experiment) => {
                switch_to(set, experiment).await?;
                undo.forget_changes();
            }
            Command::ReadModels(names) => {
                let mut models = Vec::new();
                for name in names {
                    models.push(set.library.model(&name).await?);
                }
                set.events.push(Event::Models(models));
            }
            Command::Play => scheduler.play(set, |_| None),
            Command::PlayTo(images) => scheduler.play(set, |_| Some(images)),
            Command::PlayEachTo(images) => scheduler.play(set, |entry| Some(images.get(entry).copied().unwrap_or(0))),
            Command::Pause => {
                scheduler.playing = false;
                set.probe_all().await;
            }
            Command::Suspend(suspended) => scheduler.suspended = suspended,
            Command::Save => {
                let saved = saving::save(set).await?;
                set.events.push(Event::Saved(saved));
            }
            Command::Reset => edits::start_again(set, None, &[]).await?,
            Command::Act { entry, action } => edits::act(set, entry, &action).await?,
            Command::Fork { entry, cell, action } => forks::fork(set, entry, &cell, action).await?,
            Command::Compare { entry, action } => comparing::compare(set, entry, &action).await?,
            Command::EndComparison { entry, keeps_change } => comparing::end(set, entry, keeps_change).await?,
            Command::WatchFlow(watch) => self.flow_watch = watch,
            Command::Add(settings) => forks::add(set, *settings).await?,
            Command::Remove { entry } => edits::remove(set, entry)?,
            Command::Undo => scheduler.playing &= undo.undo(set)?,
            Command::Recover(id) => {
                edits::recover(set, id).await?;
                scheduler.play(set, |_| None);
            }
            Command::CancelSweep => edits::cancel_sweep(set).await?,
            Command::Watch(watch) => self.watch = watch,
            Command::ExportWeights(id) => {
                let run = set.run_mut(id)?;
                let file =
                    Event::File { name: format!("{}.safetensors", run.spec.name), bytes: run.safetensors().await? };
                set.events.push(file);
            }
            Command::Step(_) | Command::Flush | Command::Remember => {}
        }
        Ok(())
    }

    /// Trains for about one slice of time.
    pub async fn tick(&mut self) {
        let is_done = self.scheduler.train_slice(&mut self.set).await;
        // A run that has moved to the CPU is back at its last snapshot.
        let is_done = !self.fall_back() && is_done;
        let ticket = self.scheduler.stepping().filter(|_| is_done).and_then(|_| self.scheduler.end_step());
        self.inspect(false).await;
        self.report(!self.is_listening());
        self.set.events.extend(ticket.map(|ticket| Event::Done { ticket, error: None }));
    }

    /// Looks inside the watched runs, if they have just been probed or a look `is_due` anyway.
    async fn inspect(&mut self, is_due: bool) {
        for run in &mut self.set.runs {
            let id = run.id;
            let watch = self.watch.filter(|watch| watch.run == id);
            let flows = self.flow_watch.runs.contains(&id);
            let is_fresh = is_due || run.updates.iter().any(|update| matches!(update, Update::Probed { .. }));
            if !is_fresh || (watch.is_none() && !flows) {
                continue;
            }
            // A layer that is gone has nothing to show, and a failing backend shows in the run's status.
            let Ok(engine) = run.watched_engine().await else { continue };
            let mut updates = Vec::new();
            if let Some(Watch { layer, image, .. }) = watch {
                updates.extend(
                    engine.inspect(layer, image).await.map(|inspection| Update::Inspected { run: id, inspection }),
                );
            }
            if flows {
                updates.extend(engine.flow(self.flow_watch.image).await.map(|flow| Update::Flowed { run: id, flow }));
            }
            run.updates.append(&mut updates);
        }
    }

    /// Gathers the runs' updates, and adds the roster if it changed.
    fn report(&mut self, stepping: bool) {
        self.set.gather_updates();
        self.scheduler.stop_if_idle(&self.set);
        let roster = Roster {
            experiment: self.set.replayable(),
            runs: self.set.runs.iter().map(Run::info).collect(),
            playing: self.scheduler.playing,
            stepping,
            undoable: self.undo.tickets(),
            set_aside: self.undo.run_ids(),
        };
        // An experiment has at least one run, so there is no roster until one is open.
        if !roster.runs.is_empty() && self.told.as_ref() != Some(&roster) {
            self.set.tell(Update::Roster(roster.clone()));
            self.told = Some(roster);
        }
    }

    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.set.events)
    }
}
