// Pools a layer's tables over all samples. A workgroup has one channel.

const COLUMNS = 1u;
const ROWS = THREADS;

@group(0) @binding(1) var<storage, read> moments: array<f32>;
@group(0) @binding(2) var<storage, read> work: array<f32>;
@group(0) @binding(3) var<storage, read> counts: array<f32>;
@group(0) @binding(4) var<storage, read_write> summary: array<f32>;

// A plane's mean of the input and of z, which is r (A u + d) in the last transform.
fn means_at(cell: u32) -> vec2f {
    let last = transform_table(args.transform_count - 1u);
    return vec2f(mean_at(cell), fetch(last + TRANSFORM_RECIPROCAL, cell) * fetch(last + TRANSFORM_DEVIATION, cell));
}

fn variances_at(cell: u32) -> vec2f {
    let last = transform_table(args.transform_count - 1u);
    let gain = fetch(last + TRANSFORM_RECIPROCAL, cell) * fetch(last + TRANSFORM_GAIN, cell);
    return variance_at(cell) * vec2f(1.0, gain * gain);
}

@compute @workgroup_size(THREADS)
fn main(at: Invocation) {
    let pitch = args.shape.pitch;
    let channel = group_of(at);
    let samples = f32(args.samples);
    let origin = means_at(channel);
    var sums = vec4f();
    for (var cell = at.local * pitch + channel; cell < cells(); cell += ROWS * pitch) {
        sums += vec4f(means_at(cell) - origin, counts[cell], 0.0);
    }
    let first = column_sum(sums, at.local) / samples;
    let means = origin + first.xy;
    sums = vec4f();
    for (var cell = at.local * pitch + channel; cell < cells(); cell += ROWS * pitch) {
        let deviations = means_at(cell) - means;
        sums += vec4f(deviations * deviations + variances_at(cell), deviations.x * deviations.x, 0.0);
    }
    let second = column_sum(sums, at.local) / samples;
    sums = vec4f();
    for (var cell = at.local * pitch + channel; cell < cells(); cell += ROWS * pitch) {
        let deviation = mean_at(cell) - means.x;
        let excess = deviation * deviation + variance_at(cell) - second.x;
        sums.x += excess * excess;
    }
    let third = column_sum(sums, at.local) / samples;
    if at.local == 0u {
        summary[INPUT_MEAN * pitch + channel] = means.x;
        summary[INPUT_VARIANCE * pitch + channel] = second.x;
        summary[Z_MEAN * pitch + channel] = means.y;
        summary[Z_VARIANCE * pitch + channel] = second.y;
        summary[FIRING * pitch + channel] = first.z / f32(pixels_of(args.shape));
        summary[MEAN_SCATTER * pitch + channel] = second.z;
        summary[VARIANCE_SCATTER * pitch + channel] = third.x;
    }
}
