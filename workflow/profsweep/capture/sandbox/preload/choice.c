/* Decides for each change whether it is made for real, or in the layer. */
#include "sandbox.h"

/* What has once been diverted stays so, also for a process with wider rules. */
bool changes_for_real(const struct place *place) {
  if (place->kind != REAL) return false;
  return own_folder(place->path) || (may_change_for_real(place->path) && !has_stand_in(place->path, CONTENT));
}

bool creates_for_real(const struct place *place, bool is_folder) {
  return !is_in_layer(place->folder) && !place->is_hidden && may_create_for_real(place->path, is_folder);
}

/* Where to create a name that is absent. */
int prepare_creation(char *out, const struct place *place, bool is_folder) {
  if (creates_for_real(place, is_folder)) {
    strcpy(out, place->path);
    return note_real_write(CREATED, out);
  }
  return prepare_entry(out, place);
}

/* Whether removing or replacing this name is real. */
bool unlinks_for_real(const struct place *place) {
  return changes_for_real(place) && !(S_ISDIR(place->status.st_mode) && is_writable_root(place->path));
}

/* Whether the thing itself may be renamed or linked to a real place, or else into the layer. If not, it needs a stub.
 * The layer is thrown away, so nothing may be moved there that was not the job's. */
bool may_go_to(const struct place *place, bool to_real_place) {
  if (place->kind == NEW) return true;
  return unlinks_for_real(place) && (to_real_place || was_created_by_job(place->path));
}
