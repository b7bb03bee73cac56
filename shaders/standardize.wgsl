// Weight Standardization's statistics, for a workgroup that has one vector of filters.
// The including shader declares `args.conv`, `args.standardize` and `weights`.

const COLUMNS = 1u;
const ROWS = THREADS;

struct Standard { mean: vec4f, scale: vec4f }

fn fan_in() -> u32 {
    return args.conv.kernel * args.conv.kernel * args.conv.input.channels / args.conv.groups;
}

// The tap and the dense input channel of a stored row, for one output channel.
fn dense_place(row: u32, output: u32) -> vec2u {
    let inputs = args.conv.input.channels / args.conv.groups;
    return vec2u(row / inputs, output / (args.conv.output.channels / args.conv.groups) * inputs + row % inputs);
}

fn standard_of(column: u32, local: u32) -> Standard {
    if args.standardize == 0u {
        return Standard(vec4f(), vec4f(1.0));
    }
    let pitch = args.conv.output.pitch / 4u;
    var sum = vec4f();
    for (var row = local; row < fan_in(); row += ROWS) {
        sum += weights[row * pitch + column];
    }
    let mean = column_sum(sum, local) / f32(fan_in());
    var squares = vec4f();
    for (var row = local; row < fan_in(); row += ROWS) {
        let deviation = weights[row * pitch + column] - mean;
        squares += deviation * deviation;
    }
    return Standard(mean, inverseSqrt(column_sum(squares, local) / f32(fan_in() - 1u) + WS_EPS));
}
