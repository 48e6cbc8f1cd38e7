//! Where Linux's network interfaces lead.

use std::fs;
use std::net::IpAddr;
use std::path::Path;

use nix::ifaddrs::getifaddrs;
use nix::sys::socket::SockaddrStorage;

/// Whether what is sent from `own` to `peer` may never leave the machine.
pub fn may_stay_inside(own: IpAddr, peer: IpAddr) -> bool {
    let interfaces = || getifaddrs().into_iter().flatten();
    if interfaces().any(|interface| ip_of(interface.address) == Some(peer)) {
        return true;
    }
    interfaces().find(|interface| ip_of(interface.address) == Some(own)).is_none_or(|interface| {
        let is_neighbour =
            ip_of(interface.netmask).is_none_or(|mask| (bits(own) ^ bits(peer)) & bits(mask) == 0);
        let device = Path::new("/sys/class/net").join(interface.interface_name);
        leads_to_containers(&device, is_neighbour)
    })
}

/// A veth has neither hardware nor a type; bonds, VLANs and bridges name theirs.
fn leads_to_containers(device: &Path, is_neighbour: bool) -> bool {
    let uevent = fs::read_to_string(device.join("uevent")).unwrap_or_default();
    match uevent.lines().find_map(|line| line.strip_prefix("DEVTYPE=")) {
        Some(kind) => kind == "bridge" && is_neighbour,
        None => !device.join("device").exists(),
    }
}

fn ip_of(address: Option<SockaddrStorage>) -> Option<IpAddr> {
    let address = address?;
    let version_4 = address.as_sockaddr_in().map(|it| it.ip().into());
    version_4.or(address.as_sockaddr_in6().map(|it| it.ip().into()))
}

fn bits(ip: IpAddr) -> u128 {
    match ip {
        IpAddr::V4(ip) => ip.to_bits().into(),
        IpAddr::V6(ip) => ip.to_bits(),
    }
}

#[cfg(test)]
mod tests {
    use super::super::may_be_this_machine;
    use super::*;

    #[test]
    fn only_a_veth_or_a_bridge_to_a_neighbour_leads_to_containers() {
        let leads = |uevent: &str, has_hardware: bool, is_neighbour| {
            let device = tempfile::tempdir().unwrap();
            fs::write(device.path().join("uevent"), uevent).unwrap();
            if has_hardware {
                fs::create_dir(device.path().join("device")).unwrap();
            }
            leads_to_containers(device.path(), is_neighbour)
        };
        assert!(leads("INTERFACE=eth0\n", false, false) && leads("DEVTYPE=bridge\n", false, true));
        assert!(!leads("INTERFACE=eth0\n", true, true) && !leads("DEVTYPE=bond\n", false, true));
        assert!(!leads("DEVTYPE=bridge\n", false, false));
    }

    #[test]
    fn every_own_address_is_this_machine() {
        let own: Vec<_> = getifaddrs().unwrap().filter_map(|it| ip_of(it.address)).collect();
        assert!(!own.is_empty() && own.into_iter().all(may_be_this_machine));
    }
}
