/* A controller and its supervisor, written by gelato. C99, with no allocation. */
#ifndef GELATO_CONTROLLER_H
#define GELATO_CONTROLLER_H

#ifdef __cplusplus
extern "C" {
#endif

#define GELATO_READINGS @READINGS@
#define GELATO_ACTIONS @ACTIONS@

/* Why the old controller should have the plant. */
enum gelato_alarm {
@ALARMS@
};

typedef struct {
    float state[@STATE@];
    float work[@WORK@];
} gelato_controller;

/* The order of the arrays below, in UTF-8. */
extern const char *const gelato_reading_names[GELATO_READINGS];
extern const char *const gelato_action_names[GELATO_ACTIONS];

/* Call it first, and after any gap in the steps. */
void gelato_reset(gelato_controller *controller);

/* Call it once in each sample period, also while the old controller acts. `previous_action` is where the actuators
   stand, and `engaged` says whether `action` will be applied. `column`, which may be null, gets the reading that an
   alarm is about, or -1. */
enum gelato_alarm gelato_step(gelato_controller *controller, const float reading[GELATO_READINGS],
                              const float previous_action[GELATO_ACTIONS], int engaged,
                              float action[GELATO_ACTIONS], int *column);

/* Runs the export's test vectors, and leaves the controller reset. It gives 0, or the first step that failed. */
int gelato_self_test(gelato_controller *controller);

#ifdef __cplusplus
}
#endif

#endif
