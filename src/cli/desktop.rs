//! The desktop host: the app in a window, and the lab on its own threads.

use std::{
    cell::RefCell,
    panic::{AssertUnwindSafe, catch_unwind},
    path::PathBuf,
    rc::Rc,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc::{self, Receiver, Sender},
    },
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, bail};
use futures_channel::mpsc::{UnboundedSender, unbounded};
use itertools::Itertools;

use super::{
    arguments::{Setup, Source},
    dialogs, disk,
    follow::Follower,
    process::stop_flag,
    tell,
};
use crate::{
    client::{Client, FileKind, Host, Opening, Picked},
    experiment::{BackendChoice, Experiment, Key},
    export::Format,
    lab::{Event, Library, Request, serve},
    lesson::Document,
    net::{Architecture, NETWORK_KEYS},
    record::Update,
    ui::{App, list_widgets},
    view::{Link, SCENES, View},
};

/// What the next start comes back to: a lesson's link if one was open, and else the lab.
const LAST_LESSON: &str = "last-lesson.txt";
const LAST_LAB: &str = "last.normscope";
/// The lab is also kept this often while it changes, in case the window does not get to close.
const KEEP_EVERY: Duration = Duration::from_secs(30);

/// Open records are looked at this often.
const FOLLOW_EVERY: Duration = Duration::from_secs(1);

enum Message {
    Events(Vec<Event>),
    Crash(String),
    Files(Vec<PathBuf>),
}

type Requests = Rc<RefCell<UnboundedSender<Request>>>;

struct DesktopHost {
    requests: Requests,
    messages: Sender<Message>,
    cancels_reading: Arc<AtomicBool>,
}

fn own_file(name: &str) -> Result<PathBuf> {
    Ok(dirs::data_dir().context("this account has no data folder")?.join("normscope").join(name))
}

fn stored_at(key: &str) -> Result<PathBuf> {
    own_file(&format!("{key}.json"))
}

impl Host for DesktopHost {
    fn send(&self, request: Request) {
        // If the lab is gone, it has already said why.
        _ = self.requests.borrow().unbounded_send(request);
    }

    fn save(&self, name: &str, bytes: &[u8]) -> Result<()> {
        dialogs::save_as(name)?.map_or(Ok(()), |path| disk::write(&path, bytes))
    }

    fn save_picture(&self, name: &str, svg: &str, format: Format) -> Result<()> {
        self.save(name, &format.convert(svg)?)
    }

    fn picture_formats(&self) -> &'static [Format] {
        Format::ALL
    }

    fn choose(&self, folder: bool) -> Result<()> {
        dialogs::choose(folder).map(|paths| _ = self.messages.send(Message::Files(paths)))
    }

    fn cancel_reading(&self) {
        self.cancels_reading.store(true, Ordering::Relaxed);
    }

    fn keep_lab(&self, bytes: &[u8]) -> Result<()> {
        disk::write(&own_file(LAST_LAB)?, bytes)
    }

    fn document(&self, name: &str) -> Result<Document> {
        Document::from_file(name.as_ref(), Architecture::sites_of)
    }

    fn keep(&self, key: &str, text: &str) -> Result<()> {
        disk::write(&stored_at(key)?, text)
    }

    fn recall(&self, key: &str) -> Option<String> {
        std::fs::read_to_string(stored_at(key).ok()?).ok()
    }
}

struct Window {
    app: App,
    client: Client,
    requests: Requests,
    messages: (Sender<Message>, Receiver<Message>),
    pool: Arc<rayon::ThreadPool>,
    backend: BackendChoice,
    cancels_reading: Arc<AtomicBool>,
    /// When the lab was last kept for the next start, and whether it has changed since.
    kept: Instant,
    has_changed: bool,
    followers: Vec<Follower>,
    followed: Instant,
    /// Where a test has asked for each frame's widgets to be written.
    listing: Option<PathBuf>,
}

impl Window {
    fn start_lab(&self, context: &egui::Context) {
        let (requests, inbox) = unbounded();
        let context = context.clone();
        let messages = self.messages.0.clone();
        let pool = self.pool.clone();
        let backend = self.backend;
        let cancels = self.cancels_reading.clone();
        self.requests.replace(requests);
        std::thread::spawn(move || {
            let own_messages = messages.clone();
            let own_context = context.clone();
            let emit = move |events: Vec<Event>| {
                let delay = Client::repaint_delay(&events);
                _ = own_messages.send(Message::Events(events));
                own_context.request_repaint_after(delay);
            };
            let tell = emit.clone();
            let own_cancels = cancels.clone();
            let report = move |name: &str, share| {
                tell(vec![Event::Reading { name: name.to_owned(), share }]);
                !own_cancels.load(Ordering::Relaxed)
            };
            // A Cancel that came too late is not meant for the next file.
            let between_commands = async || cancels.store(false, Ordering::Relaxed);
            let work = || {
                pool.install(|| {
                    pollster::block_on(serve(
                        backend,
                        Library::from_disk_reporting(report),
                        inbox,
                        emit,
                        between_commands,
                    ))
                })
            };
            if let Err(panic) = catch_unwind(AssertUnwindSafe(work)) {
                let reason =
                    panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
                _ = messages.send(Message::Crash(reason.unwrap_or("a panic").to_owned()));
                context.request_repaint();
            }
        });
    }
}

impl Window {
    fn open_files(&mut self, files: &[Picked]) -> Result<()> {
        self.client.open_files(files)?;
        for file in files.iter().filter(|file| file.kind == FileKind::Record) {
            self.followers.push(Follower::open(&mut self.client, file.name.as_ref())?);
        }
        Ok(())
    }

    fn follow_records(&mut self, context: &egui::Context) {
        if self.followed.elapsed() >= FOLLOW_EVERY {
            self.followed = Instant::now();
            self.followers.retain_mut(|follower| {
                let outcome = follower.catch_up(&mut self.client);
                let goes_on = matches!(outcome, Ok(true));
                self.client.report(outcome);
                goes_on
            });
        }
        if !self.followers.is_empty() {
            context.request_repaint_after(FOLLOW_EVERY);
        }
    }

    fn keep_for_next_start(&mut self) {
        self.kept = Instant::now();
        self.has_changed = false;
        let Some(address) = self.client.address() else { return };
        let lesson = if self.client.lesson.course.is_some() { address } else { String::new() };
        if own_file(LAST_LESSON)
            .and_then(|path| disk::write(&path, lesson))
            .inspect_err(|error| tell(format_args!("{error:#}")))
            .is_ok()
        {
            self.client.keep_lab();
        }
    }
}

impl eframe::App for Window {
    fn logic(&mut self, context: &egui::Context, _: &mut eframe::Frame) {
        let dropped =
            context.input(|input| input.raw.dropped_files.iter().map(|file| file.path().to_owned()).collect_vec());
        let dropped = (!dropped.is_empty()).then_some(Message::Files(dropped));
        for message in self.messages.1.try_iter().chain(dropped).collect_vec() {
            match message {
                Message::Events(events) => {
                    self.has_changed |= events
                        .iter()
                        .any(|event| matches!(event, Event::Update(Update::Roster(_) | Update::Trained { .. })));
                    self.client.receive(events);
                }
                Message::Crash(reason) => {
                    // A GPU may be the cause.
                    if self.backend == BackendChoice::Auto {
                        self.backend = BackendChoice::Cpu;
                    }
                    self.start_lab(context);
                    self.client.recover(&reason);
                }
                Message::Files(paths) => {
                    let outcome = self.open_files(&Picked::on_disk(&paths));
                    self.client.report(outcome);
                }
            }
        }
        self.follow_records(context);
        if self.has_changed {
            match KEEP_EVERY.checked_sub(self.kept.elapsed()) {
                Some(left) => context.request_repaint_after(left),
                None => self.keep_for_next_start(),
            }
        }
    }

    fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
        self.has_changed |= self.app.show(ui, &mut self.client);
    }

    fn output_hook(&mut self, context: &egui::Context, output: &mut egui::FullOutput) {
        let Some(path) = &self.listing else { return };
        let listing = serde_json::json!({
            "frame": context.cumulative_frame_nr(),
            "link": self.client.address(),
            "widgets": list_widgets(context, output),
        });
        // Renamed into place, so that the test never reads half of it.
        _ = std::fs::write(path.with_extension("new"), listing.to_string())
            .and_then(|()| std::fs::rename(path.with_extension("new"), path));
        context.request_repaint();
    }

    fn on_exit(&mut self, _: Option<&eframe::glow::Context>) {
        self.client.host.cancel_reading();
        self.keep_for_next_start();
        while self.client.is_waiting() {
            let Ok(Message::Events(events)) = self.messages.1.recv_timeout(KEEP_EVERY) else { return };
            self.client.receive(events);
        }
    }
}

/// A link's lesson may be a file, which is then what it opens.
fn of_link(link: Link, fallback: Document, setup: &Setup) -> Result<Opening> {
    let file = link.lesson.as_ref().filter(|name| FileKind::of(name) == FileKind::Document);
    let fallback = file.map_or(Ok(fallback), |name| Document::from_file(name.as_ref(), Architecture::sites_of))?;
    if let Some(experiment) =
        link.experiment.as_ref().or(if let Document::Experiment(own) = &fallback { Some(own) } else { None })
    {
        experiment.overridden(&setup.flags.0)?.idle_keys(&setup.flags.0, 0)?.iter().for_each(tell);
    }
    Opening::of_link(link, fallback, [&setup.flags.0[..], &setup.view.0].concat(), true)
}

fn as_it_was_left(setup: &Setup) -> Option<Opening> {
    let lesson = std::fs::read_to_string(own_file(LAST_LESSON).ok()?).ok().filter(|link| !link.is_empty());
    let lesson = lesson
        .and_then(|link| of_link(Link::parse(&link).ok()?, Document::Experiment(Experiment::default()), setup).ok());
    let lab = own_file(LAST_LAB).ok().filter(|path| path.exists());
    lesson.or(lab.map(|path| Opening::of_lab(path.to_string_lossy().into_owned(), Vec::new())))
}

/// What to open first, and a file to open on top of it.
fn first_opening(setup: &Setup) -> Result<(Option<Opening>, Option<Picked>)> {
    if let Some(opening) = setup.is_empty().then(|| as_it_was_left(setup)).flatten() {
        return Ok((Some(opening), None));
    }
    let flags = &setup.flags.0;
    let defaults = Document::Experiment(if flags.is_empty() {
        Experiment::from_toml(SCENES[0].toml)?
    } else {
        Experiment::default()
    });
    let (opening, file) = match setup.source()? {
        Source::Other(file) if file.kind == FileKind::Record => {
            anyhow::ensure!(flags.is_empty(), "{} is a record, which experiment keys do not change", file.name);
            return Ok((None, Some(file)));
        }
        Source::Link(link) => (of_link(link, defaults, setup)?, None),
        Source::Document(document) => (of_link(Link::default(), document, setup)?.at(setup.path()), None),
        Source::Lab(name) => {
            let (data, live) = setup.flags.for_lab()?;
            (Opening::of_lab(name, data).then_set(live).with_view(setup.view.0.clone()), None)
        }
        Source::Other(file) => {
            let decided: &[Key] = if file.kind == FileKind::Data { &[Key::Data] } else { &NETWORK_KEYS };
            if let Some((key, _)) = flags.iter().find(|(key, _)| {
                decided.iter().any(|own| own.name() == key) || (key == "init" && file.kind == FileKind::Model)
            }) {
                bail!(
                    "{} decides `{key}`; to choose that yourself, give the file with `--data` or `--init`",
                    file.name
                );
            }
            (of_link(Link::default(), defaults, setup)?, Some(file))
        }
    };
    Ok((Some(opening), file))
}

pub fn open(setup: &Setup) -> Result<()> {
    let (opening, file) = first_opening(setup)?;
    let view = View::default().edited(&setup.view.0)?;
    let pool = Arc::new(setup.threads.pool()?);
    let stop = stop_flag()?;
    let create = |creation: &eframe::CreationContext<'_>| {
        let requests = Requests::new(unbounded().0.into());
        let messages = mpsc::channel();
        let context = creation.egui_ctx.clone();
        let cancels_reading = Arc::<AtomicBool>::default();
        let host = DesktopHost {
            requests: requests.clone(),
            messages: messages.0.clone(),
            cancels_reading: cancels_reading.clone(),
        };
        let mut window = Window {
            app: App::new(&context),
            client: Client::new(Box::new(host)),
            requests,
            messages,
            pool,
            backend: setup.backend,
            cancels_reading,
            kept: Instant::now(),
            has_changed: false,
            followers: Vec::new(),
            followed: Instant::now(),
            listing: std::env::var_os("NORMSCOPE_WIDGETS").map(PathBuf::from).inspect(|_| context.enable_accesskit()),
        };
        window.start_lab(&context);
        window.client.view = view;
        opening.into_iter().for_each(|opening| _ = window.client.open(opening));
        window.open_files(file.as_slice())?;
        // A signal closes the window as its own button does.
        std::thread::spawn(move || {
            while !stop.load(Ordering::Relaxed) {
                std::thread::sleep(Duration::from_millis(200));
            }
            context.send_viewport_cmd(egui::ViewportCommand::Close);
        });
        Ok(Box::new(window) as Box<dyn eframe::App>)
    };
    let viewport = egui::ViewportBuilder::default()
        .with_inner_size([1366.0, 768.0])
        .with_min_inner_size([360.0, 480.0])
        .with_drag_and_drop(true);
    eframe::run_native("normscope", eframe::NativeOptions { viewport, ..Default::default() }, Box::new(create))
        .map_err(|error| anyhow!("cannot open a window ({error}); `normscope run` needs no display"))
}
