//! A GPU that goes wrong, data with nothing in it, and requests past the limits.

use std::time::{Duration, Instant};

use normscope::{
    backend::{Backend, gpu::Gpu},
    experiment::BackendChoice::{self, Auto},
    lab::{BlockingLab, Command, Lab, Library, Pacing},
    record::Status,
};
use pollster::block_on;

use crate::support::*;

/// A device of its own, with one shader's source altered.
fn altered(shader: &str, from: &str, to: &str) -> anyhow::Result<Backend> {
    let revise = |name: &str, source: String| {
        assert!(name != shader || source.contains(from), "{shader} no longer has `{from}`");
        if name == shader { source.replace(from, to) } else { source }
    };
    block_on(Gpu::open(&block_on(Gpu::adapter()).unwrap(), revise)).map(Backend::from)
}

fn started(backend: anyhow::Result<Backend>, choice: BackendChoice) -> anyhow::Result<Bench> {
    let mut bench =
        Bench(BlockingLab::new(block_on(Lab::checking(backend, choice, Library::from_disk(), Pacing::Together))?));
    bench.ask(Command::Open(experiment(&format!("{TINY}&run=a&run=b&norm=sn"))));
    Ok(bench)
}

fn backend_of(bench: &Bench) -> BackendChoice {
    bench.0.history.backend.as_ref().unwrap().0
}

#[test]
fn a_driver_that_computes_wrongly_or_cannot_compile_is_caught_at_the_start() {
    let sound = started(altered("", "", ""), Auto).unwrap();
    assert_eq!((backend_of(&sound), sound.0.notices.len()), (BackendChoice::Gpu, 0));
    for (shader, from, to, expected) in [
        ("reduce", "deviation * deviation", "1.05 * deviation * deviation", "failed its check"),
        ("weight_grad", "above * value.w", "above * value.z", "failed its check"),
        ("loss", "fn main", "fn main!", "did not compile"),
    ] {
        let bench = started(altered(shader, from, to), Auto).unwrap();
        assert!(
            backend_of(&bench) == BackendChoice::Cpu && bench.0.notices[0].contains(expected),
            "{shader}: {:?}",
            bench.0.notices
        );
        assert!(message(started(altered(shader, from, to), BackendChoice::Gpu)).contains(expected));
    }
}

#[test]
fn a_gpu_that_fails_in_training_hands_over_to_the_cpu_unless_it_was_insisted_on() {
    let lose: fn(&Gpu) = |gpu| gpu.device.destroy();
    // wgpu panics when a driver resets during a wait, which only hardware does.
    let reset: fn(&Gpu) = |gpu| {
        gpu.device.set_device_lost_callback(|_, _| panic!("the driver was reset"));
        gpu.device.destroy();
    };
    let exhaust: fn(&Gpu) = |gpu| {
        let (size, usage) = (gpu.device.limits().max_buffer_size + 4, wgpu::BufferUsages::STORAGE);
        _ = gpu.device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false });
    };
    for (fault, during_a_change, choice) in
        itertools::iproduct!([lose, reset, exhaust], [false, true], [Auto, BackendChoice::Gpu])
    {
        let Ok(Backend::Gpu(gpu)) = altered("", "", "") else { panic!("there is a GPU") };
        let mut bench = started(Ok(Backend::Gpu(gpu.clone())), choice).unwrap();
        bench.step(4).act("lr=0.02").step(4);
        fault(&gpu);
        if choice == BackendChoice::Gpu {
            assert!(
                matches!(&bench.step(4).run(0).0.status, Status::Failed(message) if message.contains("the GPU failed"))
            );
            continue;
        }
        if during_a_change {
            assert!(bench.act("momentum=0.5").0.history.roster.runs.iter().all(|run| run.settings.momentum == 0.5));
        }
        let steps = bench.step(4).run(0).1.now.step;
        assert!(
            backend_of(&bench) == BackendChoice::Cpu && bench.0.notices[0].contains("goes on from its last snapshot"),
            "{:?}",
            bench.0.notices
        );
        assert!(steps >= 8 && (steps == 12 || during_a_change) && bench.run(1).0.status == Status::Running);
        // No step is lost or doubled, and they are the steps that the CPU alone would take.
        let mut control = Bench::on(cpu(), bench.0.history.roster.experiment.clone());
        let losses = |bench: &Bench| {
            bench.0.history.rows().filter(|row| row.metric == "train_loss").map(|row| row.value).collect::<Vec<_>>()
        };
        assert!(distance(&losses(&bench), &losses(control.step(steps))) < 1e-2);
    }
}

#[test]
fn more_workgroups_than_one_dimension_holds_are_split() {
    let keys = "widths=16&blocks=1&stem_stride=1&batch=352&dropout=0.5&probe_size=4&measure=";
    let [on_cpu, on_gpu] = [cpu(), gpu()].map(|backend| {
        Bench::on(backend, experiment(keys)).step(1).weights(0).remove("layers.0.conv.weight").unwrap().1
    });
    assert!(distance(&on_cpu, &on_gpu) < 1e-4 * norm(&on_cpu));
}

#[test]
fn a_constant_channel_blank_images_and_one_class_all_train() {
    let folder = tempfile::tempdir().unwrap();
    let noisy: Vec<u8> = (0..20 * 36 * 3)
        .map(|index: usize| if index % 3 == 1 || index < 108 { 0 } else { (index * index % 251) as u8 })
        .collect();
    for (pixels, classes) in [(noisy.clone(), 3), (vec![7; noisy.len()], 3), (noisy, 1)] {
        let labels: Vec<u8> = (0..20).map(|index| index % classes).collect();
        let arrays = [
            ("x.npy".to_owned(), npy("|u1", false, &[20, 6, 6, 3], &pixels)),
            ("y.npy".to_owned(), npy("|u1", false, &[20], &labels)),
        ];
        let data = written(&folder, "set.npz", zipped(&arrays));
        for backend in [cpu(), gpu()] {
            let mut bench =
                Bench::on(backend, experiment(&format!("{TINY}&norm=bn,in,sn,bcn:2&data={}", data.display())));
            let odd: Vec<_> = bench.step(8).0.history.rows().filter(|row| !row.value.is_finite()).collect();
            assert!(odd.is_empty(), "{odd:?}");
            assert_eq!(bench.run(0).0.status, Status::Running);
        }
    }
}

#[test]
fn a_request_past_a_limit_is_refused_before_anything_large_is_allocated() {
    let mut bench = Bench::tiny("");
    let long_lists = format!("norm={}{}", "bn,".repeat(15_000), "&run=a".repeat(1000));
    for (keys, expected) in [
        (long_lists.as_str(), "characters in all"),
        ("widths=4097", "use 1 to 4096"),
        ("widths=4096,4096&blocks=64", "memory budget of 8 GiB"),
        ("widths=8,8,8,8,8&blocks=256", "limit of 1024"),
        ("batch=65537", "use 1 to 65536"),
        ("batch=4096&widths=1024&stem_stride=1", "memory budget"),
        ("image_size=513", "use 2 to 512"),
        ("seeds=32&sweep=lr=1|2|3|4|5|6;batch=1|2|3|4|5|6", "limit of 1024"),
        ("seeds=32&widths=512&blocks=8", "number of runs"),
        ("changes=9:probe_size=1000 batch=4096&widths=1024&stem_stride=1&probe_size=1&batch=1", "memory budget"),
    ] {
        let mut refusal = String::new();
        let open = || {
            let opened = normscope::experiment::Experiment::from_link(keys)
                .and_then(|experiment| block_on(bench.0.ask(Command::Open(experiment))));
            refusal = message(opened);
        };
        let most = allocation_counter::measure(open).bytes_max;
        assert!(refusal.contains(expected) && most < 64 << 20, "{keys}: {refusal}, after {most} bytes");
    }
}

#[test]
fn a_name_cannot_lead_outside_the_output_folder() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["..", "../x", "/tmp/x", "a\\b", "metrics.csv", "lab.normscope"] {
        let (code, text) =
            normscope(&folder, &["run", "--name", name, "--steps", "0", "--out", "out", "--backend", "cpu"]);
        assert!(code == Some(1) && text.contains("cannot name the run's folder"), "{name}: {text}");
    }
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 0);
}

#[cfg(unix)]
#[test]
fn a_signal_keeps_the_metrics_the_weights_and_a_lab_to_resume() {
    ["-INT", "-TERM", "-HUP"].into_iter().for_each(interrupt_with);
}

#[cfg(unix)]
fn interrupt_with(signal: &str) {
    let folder = tempfile::tempdir().unwrap();
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_normscope"));
    // The tests themselves may run under nohup, which the program respects.
    #[expect(unsafe_code)]
    // SAFETY: `signal` may be called between fork and exec.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(&mut command, || {
            libc::signal(libc::SIGHUP, libc::SIG_DFL);
            Ok(())
        })
    };
    let arguments = ["run", &format!("#{TINY}&steps=1e9&probe_every=500"), "--out", ".", "--backend", "cpu"];
    let child = command
        .current_dir(&folder)
        .args(arguments)
        .stdout(std::process::Stdio::null())
        .stderr(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let start = Instant::now();
    while !folder.path().join("run").exists() && start.elapsed().as_secs() < 60 {
        std::thread::sleep(Duration::from_millis(20));
    }
    std::thread::sleep(Duration::from_secs(1));
    assert!(std::process::Command::new("kill").args([signal, &child.id().to_string()]).status().unwrap().success());
    assert_eq!(child.wait_with_output().unwrap().status.code(), Some(130));
    let (metrics, mut bench) =
        (std::fs::read_to_string(folder.path().join("metrics.csv")).unwrap(), Bench::empty(cpu()));
    bench.ask(restore(&folder.path().join("lab.normscope")));
    assert!(metrics.contains("run,1,,train_loss") && metrics.lines().count() == bench.rows().len() + 1);
    assert_eq!(bench.file(0), std::fs::read(folder.path().join("run/weights.safetensors")).unwrap());
}

#[test]
fn a_write_that_fails_leaves_the_earlier_file_whole() {
    let folder = tempfile::tempdir().unwrap();
    let path = written(&folder, "metrics.csv", "earlier");
    let outcome = normscope::cli::write_with(&path, |file| {
        file.write_all(&[b'x'; 1 << 16]).map_err(Into::into).and(Err(anyhow::anyhow!("disk full")))
    });
    assert!(message(outcome).contains("disk full"));
    assert_eq!(
        (std::fs::read_to_string(path).unwrap().as_str(), std::fs::read_dir(&folder).unwrap().count()),
        ("earlier", 1)
    );
}
