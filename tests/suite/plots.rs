//! What the plots are given to draw.

use normscope::{
    lab::Command,
    plots::{self, Card, Choices, Mark, Palette, Point, ShownRuns, Sweep},
    record::{Metric, Moment, Trace},
};

use crate::support::*;

fn plot(name: &str) -> fn(&ShownRuns<'_>) -> Card {
    plots::PLOTS.iter().find(|(own, _)| *own == name).unwrap().1
}

fn shown<'a>(bench: &'a Bench, choices: &Choices) -> ShownRuns<'a> {
    ShownRuns::new(&bench.0.history, choices, Palette::LIGHT).unwrap()
}

fn line<'a>(card: &'a Card, figure: usize, wanted: &str) -> Vec<&'a Vec<Point>> {
    let named = |mark: &'a Mark| match mark {
        Mark::Line { name, points, .. } if name == wanted => Some(points),
        _ => None,
    };
    card.figures[figure].marks.iter().filter_map(named).collect()
}

#[test]
fn a_long_trace_stays_small_and_keeps_its_spikes() {
    let mut trace = Trace::default();
    for step in 0..1_000_000 {
        let value =
            [(123_457, 50.0), (800_001, -7.0)].iter().find(|(at, _)| *at == step).map_or(1.0, |(_, value)| *value);
        trace.push(step, Moment { step, images: step }, value);
    }
    let points = trace.stretches().concat();
    assert!(points.len() < 600 && points.last().unwrap().0.step == 999_999);
    assert_eq!(
        points
            .iter()
            .filter(|(_, value)| *value != 1.0)
            .map(|(moment, value)| (moment.step, *value))
            .collect::<Vec<_>>(),
        [(123_457, 50.0), (800_001, -7.0)]
    );
}

#[test]
fn esm_shows_the_probes_own_numbers_at_the_scrubbed_moment() {
    let mut bench = Bench::tiny("norm=bn,gn:2");
    bench.step(12);
    for (scrub, probe) in [(None, 3), (Some(16), 1)] {
        let card = plot("esm")(&shown(&bench, &Choices { scrub, ..Choices::default() }));
        for metric in [Metric::EsmRelative, Metric::EsmRelativeOwn] {
            let expected: Vec<Point> = bench.run(0).1.probes[probe]
                .by_layer(metric)
                .map(|(layer, value)| [layer.into(), value.into()])
                .collect();
            assert_eq!((line(&card, 0, &format!("run: {}", metric.name())), expected.len()), (vec![&expected], 2));
        }
    }
}

#[test]
fn a_change_leaves_a_mark_and_an_absent_metric_a_gap() {
    let mut bench = Bench::tiny("");
    bench.step(8).act("norm=bn,bn,gn:2,bn").step(8).act("norm=bn").step(8);
    let shown = shown(&bench, &Choices::default());
    let marks = plot("loss")(&shown)
        .figures
        .remove(0)
        .marks
        .into_iter()
        .filter_map(|mark| if let Mark::Vertical { x, label, .. } = mark { Some((x, label)) } else { None });
    assert_eq!(marks.collect::<Vec<_>>(), [(8.0, "GN:2 in layer 3".to_owned()), (16.0, "all BN".to_owned())]);
    assert_eq!(line(&plot("esm")(&shown), 1, "run: esm_relative, layer 3").len(), 2);
}

#[test]
fn a_plot_with_nothing_to_show_offers_the_click_that_fills_it() {
    for build in ["statdiff", "esm", "switch", "percentiles"].map(plot) {
        let mut bench = Bench::tiny("norm=in");
        let (_, action) = build(&shown(&bench, &Choices::default())).vacancy.unwrap().remedy.unwrap();
        bench.ask(Command::Act { entry: None, action });
        assert!(build(&shown(&bench, &Choices::default())).vacancy.is_none());
    }
}

#[test]
fn seeds_are_drawn_as_a_mean_with_its_range() {
    let mut bench = Bench::tiny("seeds=3");
    let card = plot("accuracy")(&shown(bench.step(8), &Choices::default()));
    let accuracies = [0, 1, 2].map(|run| f64::from(bench.accuracy(run)));
    assert!(
        (line(&card, 0, "run: test_accuracy")[0].last().unwrap()[1] - accuracies.iter().sum::<f64>() / 3.0).abs()
            < 1e-9
    );
    let range = [8.0, accuracies.into_iter().fold(1.0, f64::min), accuracies.into_iter().fold(0.0, f64::max)];
    assert!(
        card.figures[0]
            .marks
            .iter()
            .any(|mark| matches!(mark, Mark::Band { points, .. } if points.last() == Some(&range)))
    );
}

#[test]
fn runs_are_labelled_by_how_they_differ() {
    let bench = Bench::tiny("run=a&run=b&norm=bn,bn,ln,bn&run=c&batch=8");
    let shown = shown(&bench, &Choices::default());
    assert_eq!(
        shown.series.iter().map(|series| series.difference.as_str()).collect::<Vec<_>>(),
        ["BN, batch 4", "LN in layer 3, batch 4", "BN, batch 8"]
    );
    assert_eq!(plot("loss")(&shown).figures[0].x.title, "images seen");
}

#[test]
fn the_map_shows_each_cell_and_where_live_runs_are() {
    let mut bench = Bench::tiny("steps=30&run=map&norm=fixed&sweep=sigma_mu=0|2;sigma_sigma=0|9&run=live&norm=ln");
    let history = &bench.finish().0.history;
    let card = Sweep::find(history, 0).unwrap().card(
        &ShownRuns::new(history, &Choices::default(), Palette::LIGHT).unwrap(),
        0,
        true,
    );
    let Mark::Cells(cells) = &card.figures[0].marks[0] else { panic!("the map comes first") };
    assert_eq!(
        [&cells[0].block.text, &cells[1].block.text],
        [&format!("{:.1}%", 100.0 * bench.accuracy(0)), "× diverged"]
    );
    let place = [(Metric::SigmaMu, 2.0), (Metric::SigmaSigma, 9.0)]
        .map(|(metric, span)| f64::from(bench.probe(4).overall(metric).unwrap()) / span);
    assert!(card.figures[0].marks.iter().any(|mark| matches!(mark, Mark::Dots { points, .. } if *points == [place])));
}

#[test]
fn a_plot_by_layer_can_average_over_steps_and_says_so() {
    let mut bench = Bench::tiny("");
    let card = plot("esm")(&shown(bench.step(12), &Choices { average_from: Some(5), ..Choices::default() }));
    let [first, second] =
        [2, 3].map(|probe| f64::from(bench.run(0).1.probes[probe].value(Some(3), Metric::EsmRelative).unwrap()));
    assert_eq!(card.figures[0].x.title, "layer, averaged over steps 8 to 12");
    assert_eq!(line(&card, 0, "run: esm_relative")[0][2], [3.0, (first + second) / 2.0]);
}
