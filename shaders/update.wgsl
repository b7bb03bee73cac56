// PyTorch's SGD and Adam.

struct Args { adam: u32, momentum: f32 }

@group(0) @binding(0) var<uniform> args: Args;
@group(0) @binding(1) var<storage, read> gradients: array<f32>;
@group(0) @binding(2) var<storage, read> rates: array<f32>;
@group(0) @binding(3) var<storage, read> decays: array<f32>;
@group(0) @binding(4) var<storage, read> tensors: array<f32>;
@group(0) @binding(5) var<storage, read> controls: array<f32>;
@group(0) @binding(6) var<storage, read_write> values: array<f32>;
@group(0) @binding(7) var<storage, read_write> first_moments: array<f32>;
@group(0) @binding(8) var<storage, read_write> second_moments: array<f32>;

@compute @workgroup_size(THREADS)
fn main(at: Invocation) {
    let index = thread_of(at);
    if index >= arrayLength(&values) || rates[index] == 0.0 {
        return;
    }
    let gradient = gradients[index] + decays[index] * values[index];
    var direction = args.momentum * first_moments[index] + gradient * select(1.0, 1.0 - args.momentum, args.adam != 0u);
    first_moments[index] = direction;
    if args.adam != 0u {
        let second = second_moments[index] + ADAM_SECOND_RATE * (gradient * gradient - second_moments[index]);
        second_moments[index] = second;
        let corrections = CORRECTIONS + 2u * u32(tensors[index]);
        direction = direction / controls[corrections] / (sqrt(second / controls[corrections + 1u]) + ADAM_EPS);
    }
    values[index] -= direction * rates[index] * controls[RATE];
}
