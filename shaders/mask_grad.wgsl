// Back through the head at each position. A thread has one feature, and one sample's share of one parameter's gradient.

@group(0) @binding(0) var<uniform> head: Head;
@group(0) @binding(1) var<storage, read> features: array<f32>;
@group(0) @binding(2) var<storage, read> above: array<f32>;
@group(0) @binding(3) var<storage, read> parameters: array<f32>;
@group(0) @binding(4) var<storage, read> controls: array<f32>;
@group(0) @binding(5) var<storage, read_write> below: array<f32>;
@group(0) @binding(6) var<storage, read_write> shares: array<f32>;

@compute @workgroup_size(THREADS)
fn main(at: Invocation) {
    let index = thread_of(at);
    let shape = head.features;
    if index < head.samples * pixels_of(shape) * shape.pitch {
        let channel = index % shape.pitch;
        var sum = 0.0;
        for (var answer = 0u; channel < shape.channels && answer < head.classes; answer++) {
            sum += parameters[channel * head.classes + answer] * above[index / shape.pitch * head.classes + answer];
        }
        below[index] = sum * controls[PER_LABEL];
    }
    let count = (shape.channels + 1u) * head.classes;
    let sample = index / count;
    if sample < head.samples {
        // The biases are the row of a feature that is always 1.
        let channel = index % count / head.classes;
        var sum = 0.0;
        for (var position = sample * pixels_of(shape); position < (sample + 1u) * pixels_of(shape); position++) {
            let feature = features[position * shape.pitch + min(channel, shape.channels - 1u)];
            sum += select(1.0, feature, channel < shape.channels) * above[position * head.classes + index % head.classes];
        }
        shares[index] = sum * controls[PER_LABEL];
    }
}
