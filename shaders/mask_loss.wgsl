// The head at each position, and its loss. A thread has one position, and works each logit out anew, so that none is stored.

struct Args {
    features: Shape, classes: u32, samples: u32,
    height: u32, width: u32, factor: u32, label_floats: u32, score_floats: u32, learns: u32,
}

@group(0) @binding(0) var<uniform> args: Args;
@group(0) @binding(1) var<storage, read> features: array<f32>;
@group(0) @binding(2) var<storage, read> parameters: array<f32>;
@group(0) @binding(3) var<storage, read> labels: array<f32>;
@group(0) @binding(4) var<storage, read_write> scores: array<f32>;
@group(0) @binding(5) var<storage, read_write> gradients: array<f32>;

fn logit_of(position: u32, index: u32) -> f32 {
    var logit = parameters[args.features.channels * args.classes + index];
    for (var channel = 0u; channel < args.features.channels; channel++) {
        logit += features[position * args.features.pitch + channel] * parameters[channel * args.classes + index];
    }
    return logit;
}

// The label of one pixel of a position's square. It is negative where there is none.
fn label_at(sample: u32, corner: vec2u, pixel: u32) -> f32 {
    let place = corner + vec2u(pixel % args.factor, pixel / args.factor);
    if place.x >= args.width || place.y >= args.height {
        return -1.0;
    }
    return labels[sample * args.label_floats + place.y * args.width + place.x];
}

@compute @workgroup_size(THREADS)
fn main(at: Invocation) {
    let position = thread_of(at);
    let sample = position / pixels_of(args.features);
    if sample >= args.samples {
        return;
    }
    let within = position % pixels_of(args.features);
    let corner = args.factor * vec2u(within % args.features.width, within / args.features.width);
    var best = 0u;
    var highest = logit_of(position, 0u);
    for (var index = 1u; index < args.classes; index++) {
        let logit = logit_of(position, index);
        if logit > highest {
            best = index;
            highest = logit;
        }
    }
    var total = 0.0;
    for (var index = 0u; index < args.classes; index++) {
        total += exp(logit_of(position, index) - highest);
    }
    var count = 0.0;
    var gaps = 0.0;
    for (var pixel = 0u; pixel < args.factor * args.factor; pixel++) {
        let label = label_at(sample, corner, pixel);
        if label >= 0.0 {
            count += 1.0;
            gaps += highest - logit_of(position, u32(label));
        }
    }
    let score = sample * args.score_floats + within * SCORE_FLOATS;
    scores[score] = count * log(total) + gaps;
    scores[score + 1u] = f32(best);
    if args.learns == 0u {
        return;
    }
    for (var index = 0u; index < args.classes; index++) {
        gradients[position * args.classes + index] = exp(logit_of(position, index) - highest) * (count / total);
    }
    for (var pixel = 0u; pixel < args.factor * args.factor; pixel++) {
        let label = label_at(sample, corner, pixel);
        if label >= 0.0 {
            gradients[position * args.classes + u32(label)] -= 1.0;
        }
    }
}
