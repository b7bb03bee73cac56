// The head and softmax cross-entropy. A workgroup has one sample, and builds its logits where their gradients go.

@group(0) @binding(0) var<uniform> head: Head;
@group(0) @binding(1) var<storage, read> moments: array<f32>;
@group(0) @binding(2) var<storage, read> parameters: array<f32>;
@group(0) @binding(3) var<storage, read> labels: array<f32>;
@group(0) @binding(4) var<storage, read_write> scores: array<f32>;
@group(0) @binding(5) var<storage, read_write> logits: array<f32>;

fn score(sample: u32) {
    let first = sample * head.classes;
    let label = u32(labels[sample]);
    var best = 0u;
    for (var index = 1u; index < head.classes; index++) {
        best = select(best, index, logits[first + index] > logits[first + best]);
    }
    let highest = logits[first + best];
    var total = 0.0;
    for (var index = 0u; index < head.classes; index++) {
        total += exp(logits[first + index] - highest);
    }
    scores[sample * SCORE_FLOATS] = log(total) + (highest - logits[first + label]);
    scores[sample * SCORE_FLOATS + 1u] = f32(best);
    for (var index = 0u; index < head.classes; index++) {
        logits[first + index] = (exp(logits[first + index] - highest) / total - f32(index == label)) / f32(head.samples);
    }
}

@compute @workgroup_size(THREADS)
fn main(at: Invocation) {
    let sample = group_of(at);
    let inside = sample < head.samples;
    for (var index = at.local; inside && index < head.classes; index += THREADS) {
        var logit = parameters[head.features.channels * head.classes + index];
        for (var channel = 0u; channel < head.features.channels; channel++) {
            logit += moments[sample * MOMENT_ROWS * head.features.pitch + channel] * parameters[channel * head.classes + index];
        }
        logits[sample * head.classes + index] = logit;
    }
    storageBarrier();
    if inside && at.local == 0u {
        score(sample);
    }
}
