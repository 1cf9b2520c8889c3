/* A controller and its supervisor, written by gelato. It computes what supervised.onnx does. */
#include "controller.h"
#include <math.h>

#if defined(__FAST_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "the supervisor must be able to see NaN and infinity, so compile without fast math"
#endif

const char *const gelato_reading_names[GELATO_READINGS] = {@READING_NAMES@};
const char *const gelato_action_names[GELATO_ACTIONS] = {@ACTION_NAMES@};

@CONSTANTS@
static void copy(float *to, const float *from, long count) {
    long i;
    for (i = 0; i < count; i++) to[i] = from[i];
}

static void affine(float *sums, long outputs, const float *row, long inputs, const float *weights, const float *biases) {
    long i, j;
    copy(sums, biases, outputs);
    for (i = 0; i < inputs; i++)
        for (j = 0; j < outputs; j++) sums[j] += row[i] * weights[i * outputs + j];
}

void gelato_reset(gelato_controller *controller) {
    long i;
    for (i = 0; i < @STATE@; i++) controller->state[i] = 0.0f;
}

enum gelato_alarm gelato_step(gelato_controller *controller, const float reading[GELATO_READINGS],
                              const float previous_action[GELATO_ACTIONS], int is_engaged,
                              float action[GELATO_ACTIONS], int *column) {
    float *const state = controller->state, *const w = controller->work;
    const float engaged[1] = {is_engaged ? 1.0f : 0.0f};
    long i;
@BODY@
    copy(action, w + @action@, GELATO_ACTIONS);
    copy(state, w + @next_state@, @STATE@);
    if (column) *column = (int)w[@column@];
    return (enum gelato_alarm)(int)w[@alarm@];
}

int gelato_self_test(gelato_controller *controller) {
    static const struct {
        float reading[GELATO_READINGS], previous_action[GELATO_ACTIONS];
        int engaged;
        float action[GELATO_ACTIONS];
        int alarm;
    } vectors[] = {
@VECTORS@
    };
    static const float tolerances[GELATO_ACTIONS] = {@TOLERANCES@};
    float action[GELATO_ACTIONS];
    int step, i, failed = 0;
    gelato_reset(controller);
    for (step = 0; step < (int)(sizeof vectors / sizeof *vectors) && !failed; step++) {
        int alarm = (int)gelato_step(controller, vectors[step].reading, vectors[step].previous_action,
                                     vectors[step].engaged, action, 0);
        if (alarm != vectors[step].alarm) failed = step + 1;
        for (i = 0; i < GELATO_ACTIONS; i++)
            if (!(fabsf(action[i] - vectors[step].action[i]) <= tolerances[i])) failed = step + 1;
    }
    gelato_reset(controller);
    return failed;
}
