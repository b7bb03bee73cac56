// The head's gradients, a thread for each parameter. The biases are the row of a feature that is always 1.

@group(0) @binding(0) var<uniform> head: Head;
@group(0) @binding(1) var<storage, read> moments: array<f32>;
@group(0) @binding(2) var<storage, read> logit_gradients: array<f32>;
@group(0) @binding(3) var<storage, read_write> gradients: array<f32>;

@compute @workgroup_size(THREADS)
fn main(at: Invocation) {
    let index = thread_of(at);
    let channel = index / head.classes;
    if channel > head.features.channels {
        return;
    }
    var sum = 0.0;
    for (var sample = 0u; sample < head.samples; sample++) {
        let feature = select(1.0, moments[sample * MOMENT_ROWS * head.features.pitch + channel], channel < head.features.channels);
        sum += feature * logit_gradients[sample * head.classes + index % head.classes];
    }
    gradients[index] = sum;
}
