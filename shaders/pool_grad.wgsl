// Back through the head and the average over pixels, a thread for each plane.

@group(0) @binding(0) var<uniform> head: Head;
@group(0) @binding(1) var<storage, read> logit_gradients: array<f32>;
@group(0) @binding(2) var<storage, read> parameters: array<f32>;
@group(0) @binding(3) var<storage, read_write> gradient: array<f32>;

@compute @workgroup_size(THREADS)
fn main(at: Invocation) {
    let shape = head.features;
    let sample = thread_of(at) / shape.pitch;
    let channel = thread_of(at) % shape.pitch;
    if sample >= head.samples {
        return;
    }
    var sum = 0.0;
    for (var index = 0u; channel < shape.channels && index < head.classes; index++) {
        sum += parameters[channel * head.classes + index] * logit_gradients[sample * head.classes + index];
    }
    for (var pixel = 0u; pixel < pixels_of(shape); pixel++) {
        gradient[(sample * pixels_of(shape) + pixel) * shape.pitch + channel] = sum / f32(pixels_of(shape));
    }
}
